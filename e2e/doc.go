// Package e2e holds the tests of Skein's main job, run against real processes on loopback.
// The packages below it test one area each. None is offered to users.
package e2e
