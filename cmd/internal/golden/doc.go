// Package golden holds Purser to the lists, in testdata, of everything that a program may rely on.
// It is all tests. docs/compatibility.md says how to change a list.
package golden
