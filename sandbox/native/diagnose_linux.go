package native

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	orUseDocker     = ", or " + useDockerHint + "."
	moveStateDirFix = "Set CORDON_HOME to a directory on ext4, XFS or Btrfs (in a container, on a volume)" + orUseDocker
)

func readSysctl(name string) string {
	return readTrimmedFile("/proc/sys", strings.ReplaceAll(name, ".", "/"))
}

// diagnoseForkError returns the likely cause and fix for err, the failure to fork into new namespaces as id.
func diagnoseForkError(err error, id identity) error {
	const prefix = "this machine does not allow creating a user namespace: "
	executable, _ := os.Executable()
	switch {
	case errors.Is(err, unix.ENOSPC):
		return newNamespaceLimitError()
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM):
		return newStartError("the sandbox could not start: "+err.Error(),
			"Raise --memory or --pids if you set them; otherwise this machine is out of memory or processes.")
	case !id.remapped && readSysctl("kernel.unprivileged_userns_clone") == "0":
		return newStartError(prefix+"kernel.unprivileged_userns_clone is 0, which restricts them to root",
			"Use `--engine docker`, which needs no change to the machine, or ask its administrator about that setting.")
	case !id.remapped && isRestrictedByAppArmor():
		return newAppArmorError()
	case id.remapped && hasRestrictedUIDMap():
		return newStartError("Cordon runs as the host's root in a user namespace with no unused uid for the sandbox",
			"Run it outside that namespace, or as an ordinary user.")
	case id.remapped && errors.Is(err, unix.EACCES):
		return newStartError("the sandbox's user is not permitted to execute "+textutil.QuoteShell(executable),
			"Run `chmod a+rx "+textutil.QuoteShell(executable)+"`.")
	}
	return newStartError(prefix+err.Error()+", as in a container with the default seccomp profile",
		"Give that one container a profile that allows clone, mount and pivot_root (`--security-opt seccomp=FILE`)"+
			orUseDocker)
}

// hasRestrictedUIDMap reports whether this user namespace maps a single range that is not all uids.
func hasRestrictedUIDMap() bool {
	fields := strings.Fields(readTrimmedFile("/proc/self", "uid_map"))
	return len(fields) == 3 && fields[2] != "4294967295"
}

func newNamespaceLimitError() error {
	setting := "user.max_user_namespaces"
	for _, kind := range []string{"mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		if name := "user.max_" + kind + "_namespaces"; readSysctl(setting) != "0" && readSysctl(name) == "0" {
			setting = name
		}
	}
	return newStartError(
		"the limit on user namespaces, or on namespaces in them, is reached: "+setting+" is "+readSysctl(setting),
		"Use `--engine docker`, which needs none, or raise "+setting+" in the container or session that runs Cordon.")
}

func isRestrictedByAppArmor() bool {
	return readSysctl("kernel.apparmor_restrict_unprivileged_userns") == "1"
}

func newAppArmorError() error {
	executable, _ := os.Executable()
	profile := fmt.Sprintf("abi <abi/4.0>, profile cordon %q flags=(unconfined) { userns, }", executable)
	return newStartError("AppArmor allows user namespaces only for programs whose profile grants them",
		"Allow them for Cordon only: `echo "+textutil.QuoteShell(profile)+" | sudo tee /etc/apparmor.d/cordon && "+
			"sudo apparmor_parser -r /etc/apparmor.d/cordon`. Or "+useDockerHint+".")
}

// diagnoseStepError returns the likely cause and fix for the failure of s with errno.
func (c *container) diagnoseStepError(s step, errno unix.Errno) error {
	cause := fmt.Sprintf("the sandbox could not %s: %v", s.description, errno)
	isDenied := errno == unix.EPERM || errno == unix.EACCES
	switch {
	case errno == unix.ENOSPC || errno == unix.EDQUOT:
		return fmt.Errorf("the sandbox could not %s: %w", s.description, errno)
	case s.op == opMountStaging && isDenied && !c.identity.remapped && isRestrictedByAppArmor():
		return newAppArmorError()
	case s.op == opMountStaging && isDenied:
		return newStartError(cause+"; a security profile forbids mounting, as a container's default profile does",
			"Give that one container a profile that allows mount and pivot_root"+orUseDocker)
	case s.op == opMount && s.source == "proc" && isDenied:
		submount := textutil.EscapeLine(c.mounts.findSubmount("/proc"))
		return newStartError(
			"the sandbox cannot mount /proc while the current one has a submount ("+submount+"), as in a container",
			"Start that container with `--security-opt systempaths=unconfined` (in Kubernetes, `procMount: Unmasked`)"+
				orUseDocker)
	case s.op == opMount && s.source == "overlay":
		return c.diagnoseOverlayError(s, cause, errno)
	case s.op == opPivotRoot && errno == unix.EINVAL:
		return newStartError(cause+"; this system runs in a chroot or from its initramfs",
			"Run Cordon outside it"+orUseDocker)
	case s.op == opConfine && errno == unix.ENOENT:
		return api.NewMissingDependencyError("this cordon is linked to a C library that the image lacks",
			"Build a static one: `CGO_ENABLED=0 go install github.com/cordon/cordon/cmd/cordon@latest`.")
	}
	return newStartError(cause, "Run `cordon doctor`"+orUseDocker)
}

func (c *container) diagnoseOverlayError(s step, cause string, errno unix.Errno) error {
	switch release := getKernelRelease(); {
	case errno == unix.ENODEV:
		return newStartError("the overlay kernel module is not loaded", "Run `sudo modprobe overlay`"+orUseDocker)
	case c.identity.remapped && isOlderKernel(release, minRootKernelVersion):
		return newStartError(
			"as root, the native engine requires Linux "+minRootKernelVersion+" or later, but this is "+release,
			"Run Cordon as an ordinary user"+orUseDocker)
	case s.flags&unix.MS_RDONLY != 0:
		return newStartError(cause+"; overlayfs does not support its file system as a lower layer",
			"Copy it to a local, case-sensitive file system.")
	}
	return newStartError(
		cause+"; overlayfs may not support the file system of "+textutil.QuoteShell(c.plan.Sandbox.Dir)+
			" as an upper layer",
		moveStateDirFix)
}

// diagnoseCloneMountError returns the likely cause and fix for err, the failure of cloneMount for s.
func diagnoseCloneMountError(s step, err error) error {
	cause := fmt.Sprintf("the sandbox could not %s: %v", s.description, err)
	switch {
	case errors.Is(err, unix.EPERM):
		return newStartError(cause+"; as root, the native engine requires CAP_SYS_ADMIN",
			"Run Cordon as an ordinary user"+orUseDocker)
	case errors.Is(err, unix.EINVAL) && s.idMap != noIDMap:
		return newStartError(cause+"; its file system does not support idmapped mounts, which runs as root require",
			moveStateDirFix)
	}
	return newStartError(cause, "Run `cordon doctor`"+orUseDocker)
}
