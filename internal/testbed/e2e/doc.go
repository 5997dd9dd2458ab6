// Package e2e tests ticketd as it is deployed: real processes, behind nginx, on
// real servers, which the tests kill, freeze and cut off.
package e2e
