package testkit

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Cluster is a temporary Kubernetes cluster that scripts/test-cluster runs in this process's network namespace.
type Cluster struct {
	// Kubeconfig is the administrator's kubeconfig.
	Kubeconfig string
	// Image is the reference of a BusyBox image, in a registry that the node can reach.
	Image string
	// shutdownPipe stops the cluster when it closes, which also happens if this process is killed.
	shutdownPipe io.Closer
	script       *exec.Cmd
	registry     *Registry
}

// StartCluster starts a cluster that runs until Stop is called or this process exits.
func StartCluster() (*Cluster, error) {
	script, err := findProjectFile("scripts/test-cluster")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("/var/tmp", "cordon-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: dir + "/kubeconfig", script: exec.Command(script, dir), registry: StartRegistry()}
	var stderr strings.Builder
	c.script.Stderr = &stderr
	c.script.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.shutdownPipe, err = c.script.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := c.script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.script.Start(); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	if line != "ready\n" {
		c.Stop()
		return nil, fmt.Errorf("start cluster: %s", &stderr)
	}
	c.Image, err = c.registry.PushBusybox("busybox:test")
	return c, err
}

// Stop stops the cluster and removes its data.
func (c *Cluster) Stop() {
	_ = c.shutdownPipe.Close()
	_ = c.script.Wait()
	c.registry.Close()
}

// Configure sets the variables of env that select the cluster, for cordon and for $KUBECTL.
func (c *Cluster) Configure(env *Env) {
	env.Variables = append(env.Variables, "KUBECONFIG="+c.Kubeconfig, "CORDON_IMAGE="+c.Image,
		"KUBECTL="+filepath.Join(GetDependencyDir(), "conda/bin/kubectl"))
}

var sharedCluster = sync.OnceValues(StartCluster)

// GetSharedCluster returns the cluster that a package's tests share.
func GetSharedCluster(t testing.TB) *Cluster {
	t.Helper()
	RequireRoot(t)
	RequireProgram(t, "containerd")
	RequireProgram(t, filepath.Join(GetDependencyDir(), "conda/bin/kubelet"))
	c, err := sharedCluster()
	Must(t, err)
	return c
}
