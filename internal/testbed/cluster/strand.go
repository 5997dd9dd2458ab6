package cluster

// Strand drops all further replies on the connections that are open, as a
// firewall does that has forgotten them. New ones work. Heal resets the old.
func (l *Link) Strand() {
	for _, w := range l.open() {
		w.torn.Store(true)
	}
}
