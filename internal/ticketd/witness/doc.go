// Package witness notices that a store has lost entries which it once had, as
// after a failover to a standby that was behind, or when an old copy is put back.
//
// A store cannot tell that by itself, so each replica keeps a record outside it:
// the last entry that it knows of in every sale's ledger. The whole record is in
// a file, and its latest part is also on the lock server. A store that lacks an
// entry of any record has lost orders, and must not be sold from.
//
// Records name entries, not places in the log of changes, since entries keep
// their ids through a backup. So a switchover or a restore that lost nothing
// needs no operator.
//
// A replica that finds a loss reports it in the store, in the ledger "losses",
// which stops the replicas that have no record of their own. An operator gives
// the entries up by adding an acceptance to that ledger. A record is void once the
// store's last acceptance is one that the record's writer had not seen.
package witness
