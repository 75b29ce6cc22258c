// Package cluster tests replicated brokers as an operator meets them: real
// processes, signals and the command line. It is not offered to users.
package cluster
