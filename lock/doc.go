// Package lock provides distributed locks on ZooKeeper, etcd, Redis, PostgreSQL
// and MySQL, and in one process, behind one API.
//
//	locks, err := dial.Open(ctx, "zk://127.0.0.1:2181")
//	...
//	defer locks.Close()
//
//	err = locks.Mutex("orders/42").Do(ctx, func(ctx context.Context) error {
//		return ship(ctx, lock.Held(ctx).Token())
//	})
//
// # Words
//
// A client keeps one lease with its backend. To lock a name it puts a claim in
// that name's queue, and is granted a hold once the claims ahead leave room.
// Claims die with their lease, so a crashed process blocks nobody for long.
//
// # Loss
//
// A client that cannot renew its lease ends the context of every hold, with
// cause [ErrLost], a margin before the server could grant the lock to anyone
// else. Work done under a lock must stop when that context ends. A process that
// is frozen, or whose machine sleeps, cannot be told in time: pass the hold's
// token to whatever it writes to, as package fence does.
//
// # Order
//
// Clients are served in the order of their claims. Goroutines of one client
// wait behind one claim, and pass it along for at most 2 ms or 1,024 holds
// before it goes to the back of the queue. [WithStrictOrder] turns that off.
//
// # Names
//
// A name is 1 to 512 bytes of UTF-8 in at most 32 parts separated by slashes,
// such as "orders/42". A part is not empty, "." or "..", and has no control
// characters. Names are compared byte for byte, and "a" and "a/b" are unrelated.
// [EscapeName] makes a part of any text. Names under "ticketlock-hosts/" are the library's own.
package lock
