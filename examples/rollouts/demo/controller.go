package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nsinformer/nsinformer/examples/rollouts/demo/sandbox"
)

// A controller is the program in the folder above, running as a child process.
type controller struct {
	url, kubeconfig, logFile string
	process                  *exec.Cmd
}

func buildController(ctx context.Context, dir string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s", "-o", dir}
	// Building it as this program was built finds nearly everything in the build cache.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	build := exec.CommandContext(ctx, "go", append(args, "github.com/nsinformer/nsinformer/examples/rollouts")...)
	build.Env = append(os.Environ(), "GOTMPDIR="+dir)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the controller: %w\n%s", err, output)
	}
	return nil
}

func startController(ctx context.Context, cluster *sandbox.Cluster, dir string) (*controller, error) {
	c := &controller{kubeconfig: filepath.Join(dir, "kubeconfig"), logFile: filepath.Join(dir, "log")}
	args, err := cluster.ControllerArgs(ctx, c.kubeconfig)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(c.logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	c.process = exec.Command(filepath.Join(dir, "rollouts"), append(args, "--on-demand")...)
	c.process.Env, c.process.Stderr = []string{"POD_NAMESPACE=" + sandbox.Home}, log
	if err := c.process.Start(); err != nil {
		return nil, err
	}

	serving := regexp.MustCompile(`"Serving" address="(.+)"`)
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		if match := serving.FindSubmatch(c.log()); match != nil {
			c.url = "http://" + string(match[1])
		}
		return c.url != "", nil
	})
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("starting the controller: %w\n%s", err, c.log())
	}
	return c, nil
}

func (c *controller) log() []byte {
	text, _ := os.ReadFile(c.logFile)
	return text
}

func (c *controller) stop() {
	_ = c.process.Process.Kill() // it may have ended with the terminal's Ctrl-C
	_ = c.process.Wait()
}
