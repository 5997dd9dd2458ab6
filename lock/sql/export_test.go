package sql

import "context"

// QueryTooLate prepares a connection as a lease does, and starts a query on it after its context has ended.
func (b *Backend) QueryTooLate(ctx context.Context) error {
	s, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err = column[string](ended, s, "SELECT pg_sleep(60)::text")
	return err
}
