// Package sim holds only tests: a seeded simulation of the real pipeline loop
// over the real ledger SQL, described in docs/contributing/testing.md.
package sim
