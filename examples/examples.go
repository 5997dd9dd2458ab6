// Package examples holds the sample sale files, which ticketd serve --demo sells.
package examples

import "embed"

// Sales has one file for each sale, named after it.
//
//go:embed *.yaml
var Sales embed.FS
