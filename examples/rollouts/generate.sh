#!/bin/sh
# Writes the deep copies, generated/ and the CRD from the types in apis/.
set -eu
cd "$(dirname "$0")"

here=$(go list -f '{{.ImportPath}}' .)
api=$here/apis/rollouts/v1alpha1
generate() {
	tool=$1
	shift
	go run "k8s.io/code-generator/cmd/$tool@v0.34.13" --go-header-file /dev/null "$@"
}

rm -rf generated
generate deepcopy-gen --output-file zz_generated.deepcopy.go "$api"
generate client-gen --output-dir generated --output-pkg "$here/generated" \
	--clientset-name clientset --fake-clientset=false --input-base "$here/apis" --input rollouts/v1alpha1
generate lister-gen --output-dir generated/listers --output-pkg "$here/generated/listers" "$api"
generate informer-gen --output-dir generated/informers --output-pkg "$here/generated/informers" --single-directory \
	--versioned-clientset-package "$here/generated/clientset" --listers-package "$here/generated/listers" "$api"

# Without descriptions the CRD fits the annotation that a client-side kubectl apply writes.
go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.19.0 \
	crd:maxDescLen=0,generateEmbeddedObjectMeta=true paths=./apis/... output:stdout >manifests/base/crd.yaml
