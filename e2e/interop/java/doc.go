// Package java tests Skein with ActiveMQ's own Java client, with Spring JMS and
// in a network with a real ActiveMQ. The tests have the build tag interop, and
// need a JDK of version 17 or later and Maven, which fetches the libraries.
//
// The package is not offered to users.
package java
