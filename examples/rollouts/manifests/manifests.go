// Package manifests holds the kustomizations that install the controller, for the tests and the demo.
package manifests

import "embed"

// Files has one folder for each kustomization.
//
//go:embed base discovery tenant sample
var Files embed.FS
