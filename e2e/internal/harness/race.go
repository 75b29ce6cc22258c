//go:build race

package harness

// Race reports that the tests, and so the processes that they start, run under the race detector.
const Race = true
