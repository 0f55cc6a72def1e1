// Package examples holds, in its tests, the code with which the manual's pages begin.
package examples
