// Package e2e tests the reel binary as a user meets it: pipeline files and
// arguments in; output, exit status, tables and topics out. What reel wrote is
// always read back with other clients than its own.
//
// The harness is in the files named harness_*_test.go.
package e2e
