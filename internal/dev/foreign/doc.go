// Package foreign tests Adopt on a generated clientset that this project did not write.
// It is a module of its own, which keeps Gateway API out of the library's go.mod.
package foreign
