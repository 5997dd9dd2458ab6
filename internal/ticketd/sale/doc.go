// Package sale holds the rules of a ticket sale. It does no I/O and has no
// clock of its own.
//
// A [Sale] is the state that its ledger's entries add up to, and only
// [Sale.Apply] changes it for good. To change a sale, a caller
//
//  1. applies every entry that the ledger has,
//  2. decides a [Batch] of commands, which yields an entry and leaves the Sale
//     as it was,
//  3. appends that entry, on condition that the ledger has not grown,
//  4. applies it, and only then reveals the batch's outcomes.
//
// So a failed append needs no repair, and live state cannot differ from a
// replay. Entries record outcomes, as docs/ledger-format.md describes.
//
// A [Joint] command, such as an exchange, is decided in the batches of several
// sales, whose entries the caller then appends in one step.
//
// The files follow those steps. A command plans an event (commands.go,
// purchase.go, tickets.go, block.go, exchange.go), asking a supply what may be
// had and an usher which seats. The batch records it and does what follows from
// it (batch.go, deadlines.go, waitlist.go). Recording and replaying both go
// through Sale.apply (sale.go, transition.go), and every total through Sale.count.
//
// Apply and an open Batch need the Sale to themselves. All its other methods
// only read, and may run together.
package sale
