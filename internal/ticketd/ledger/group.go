package ledger

// A bulk commit is kept this small, so that orders do not wait long behind it.
const (
	bulkWrites = 256
	bulkBytes  = 1 << 20
)

// Group divides independent writes, each of one entry or a removal, into few commits.
func Group(s Store, writes []Write) (commits [][]Write) {
	type group struct{ index, bytes int }
	open := map[int]*group{} // by log
	for _, w := range writes {
		log := s.LogOf(w.Ledger)
		g := open[log]
		if g == nil || len(commits[g.index]) == bulkWrites || g.bytes+w.Size() > bulkBytes {
			g = &group{index: len(commits)}
			open[log], commits = g, append(commits, nil)
		}
		commits[g.index], g.bytes = append(commits[g.index], w), g.bytes+w.Size()
	}
	return commits
}
