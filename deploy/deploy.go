// Package deploy embeds the configuration files that tests and the lab run, so
// that what is shipped is what was tested.
package deploy

import _ "embed"

// Nginx is the text of nginx.conf.
//
//go:embed nginx.conf
var Nginx string
