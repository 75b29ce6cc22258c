// Package network tests bridges between real processes, and measures them across a slow link.
//
// This package is not offered to users.
package network
