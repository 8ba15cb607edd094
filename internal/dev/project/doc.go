// Package project has tests of the repository as a whole: its docs, and what its packages link.
package project
