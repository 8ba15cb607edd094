package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/rbacprobe/internal/install"
)

type convertCommand struct {
	*options
	output *choice
}

func newConvertCommand(cluster *cluster) *convertCommand {
	cmd := &cobra.Command{
		Use:   "convert [-f FILE] --namespaces NAMES",
		Short: "Print a whole install with RoleBindings in place of its ClusterRoleBindings",
		Long: `Read a whole install and print it with RoleBindings in place of its
ClusterRoleBindings. Each becomes a RoleBinding to the same role in every selected
namespace, and in the home namespace of each of its service accounts. All other
objects pass through. Nothing is applied.

Rules that no RoleBinding can grant, such as those for nodes, are listed.
Plain namespace names need no cluster.`,
		Example: `  helm template my-controller ./chart -n ops | rbacprobe convert --namespaces team-a,team-b | kubectl apply -f -

  # An install whose objects name no namespace, keeping its cluster-scoped rules
  rbacprobe convert -f install.yaml -n ops --namespaces team-a,team-b --cluster-scoped`,
	}
	c := &convertCommand{options: newOptions(cmd, cluster), output: addChoice(cmd, "output", "o", "Output format", "yaml", "json")}
	c.addExtraRightsFlags("grant")
	flags := cmd.Flags()
	flags.Lookup("all-namespaces").Hidden = true // it is refused, with the alternatives
	flags.Lookup("filename").Usage = "YAML or JSON `file` with the install (default: standard input). May be repeated"
	flags.Lookup("clusterrole").Usage = "Also repeat in each tenant the RoleBindings to the ClusterRole with this `name`. May be repeated"
	flags.Lookup("role").Usage = "Also repeat in each tenant the Role with this `name` and its RoleBindings. May be repeated"
	flags.Lookup("serviceaccount").Usage = "The service account that --hold and --share-leases are for, as `NAMESPACE:NAME` (default: the only one)"
	flags.Lookup("subject-user").Usage = "The user `name` that --hold and --share-leases are for"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) }
	return c
}

func (c *convertCommand) run(ctx context.Context) error {
	if len(c.files) == 0 {
		if isTerminal(c.cmd.InOrStdin()) {
			return errors.New("pipe an install into convert, or name its file with --filename")
		}
		c.files = []string{"-"}
	}
	if err := c.validate(); err != nil {
		return err
	}
	if c.subjectFlag() != "" && !c.hold && c.shareLeases == "" {
		return errors.New("convert converts the bindings of every subject: a subject is named only for --hold and --share-leases")
	}
	in, err := c.readInstall("")
	if err != nil {
		return err
	}
	// In a pipe, this is all that shows that the command before has failed.
	if len(in.Objects) == 0 {
		return fmt.Errorf("%s has no objects", install.DescribeFiles(c.files...))
	}
	tenants, err := c.namespaces(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(tenants, metav1.NamespaceAll) {
		return errors.New("convert removes ClusterRoleBindings, and --all-namespaces takes one: for a RoleBinding in each namespace, use --namespaces '*'")
	}
	objects, err := convert(c.options, in, tenants)
	if err != nil {
		return fmt.Errorf("%s: %w", install.DescribeFiles(c.files...), err)
	}
	if in.Function != nil {
		c.notes.print(c.cmd.ErrOrStderr(), "note: ")
		return printJSON(c.cmd.OutOrStdout(), objectList{metav1.TypeMeta{APIVersion: "config.kubernetes.io/v1", Kind: "ResourceList"}, objects})
	}
	return c.printObjects(c.output.value, objects)
}

func isTerminal(stream io.Reader) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
