package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

// functionKeys are the flags of convert that a kustomization may set. It may not name files or clusters.
var functionKeys = []string{
	"cluster-scoped", "clusterrole", "hold", "namespace", "namespaces", "resource-scope", "role", "serviceaccount", "share-leases", "subject-user",
}

// runFunction runs convert as a kustomize function, which gets no arguments: the flags are the data of a ConfigMap in its input.
func runFunction(root *cobra.Command, cluster *cluster) error {
	if isTerminal(root.InOrStdin()) {
		return root.Help()
	}
	var input bytes.Buffer
	in, err := install.Read([]string{"-"}, io.TeeReader(root.InOrStdin(), &input), install.Options{})
	switch {
	case err != nil:
		return err
	case input.Len() == 0:
		return root.Help()
	case in.Function == nil:
		return errors.New("the input is no ResourceList from kustomize: name a command, such as convert")
	}
	c := newConvertCommand(cluster)
	c.cmd.SetIn(&input)
	c.cmd.SetOut(root.OutOrStdout())
	c.cmd.SetErr(root.ErrOrStderr())
	c.cmd.Flags().AddFlagSet(root.PersistentFlags())
	for _, key := range slices.Sorted(maps.Keys(in.Function.Data)) {
		if !slices.Contains(functionKeys, key) {
			return fmt.Errorf("the function's ConfigMap has the key %q, which is none of %s", key, strings.Join(functionKeys, ", "))
		}
		values := []string{in.Function.Data[key]}
		if key == "clusterrole" || key == "role" || key == "resource-scope" {
			values = strings.Fields(strings.ReplaceAll(values[0], ",", " "))
		}
		for _, value := range values {
			if err := c.cmd.Flags().Set(key, value); err != nil {
				return fmt.Errorf("the function's ConfigMap: %w", err)
			}
		}
	}
	return c.run(root.Context())
}
