// Package version tells the commands which release they are.
package version

import "runtime/debug"

// release is set by the linker:
//
//	go build -ldflags "-X github.com/ticketlock/ticketlock/internal/version.release=v1.2.3"
var release string

// String returns the release given to the linker, or else the version that the
// go command derived from the module or the checkout.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
