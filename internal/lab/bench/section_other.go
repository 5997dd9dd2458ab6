//go:build !linux

package bench

import "time"

func spend(d time.Duration) { time.Sleep(d) }
