//go:build !linux

package testkit

import (
	"errors"
	"os/exec"
)

func startInNetworkNamespace(*exec.Cmd) error { return errors.ErrUnsupported }

func enableLoopback() error { return errors.ErrUnsupported }
