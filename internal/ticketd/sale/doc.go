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
// Apply and an open Batch need the Sale to themselves. All its other methods
// only read, and may run together.
package sale
