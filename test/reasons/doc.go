// Package reasons checks that every published reason is the expected result of some test.
package reasons
