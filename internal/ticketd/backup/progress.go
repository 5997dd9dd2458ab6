package backup

// A Pass is one way through a sale's entries.
type Pass string

// The passes.
const (
	Replayed Pass = "replayed" // from the store, to see that the sale is over
	Copied   Pass = "copied"   // between the store and the file
	Checked  Pass = "checked"  // in the file, which does not give their number in advance
)

// Progress is told how many of a sale's entries a pass has done. total is 0 if
// it is unknown. A Progress may be nil.
type Progress func(sale string, pass Pass, done, total int64)

func (p Progress) report(sale string, pass Pass, done, total int64) {
	if p != nil {
		p(sale, pass, done, total)
	}
}
