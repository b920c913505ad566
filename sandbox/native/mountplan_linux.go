package native

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/textutil"
)

// The staging root is a tmpfs in which the sandbox's root filesystem is assembled. Sources are
// mounted in it under short names, so that no host path needs escaping in overlayfs options.
const (
	stagingRoot     = "/proc/sys" // always exists, and is never the source of a mount
	stagingRootFS   = "root"
	stagingStateDir = "state" // the sandbox's state directory
	stagingEmptyDir = "empty" // a read-only overlay needs at least two layers
)

// mountPlan is the list of steps that set up a sandbox.
type mountPlan struct {
	steps []step
	// The directories that the steps need in the sandbox's state directory. workDirs are overlayfs workdirs.
	upperDirs, scratchDirs, workDirs []string

	useMountFDs bool // only the supervisor can access the sources; see sendMountFDs
	createdDirs map[string]bool
	lastName    int
}

// newMountPlan compiles the tree at root into steps. addFinalSteps must be called before they are executed.
func newMountPlan(plan *engine.Plan, root *node, useMountFDs bool) *mountPlan {
	p := &mountPlan{
		steps:       make([]step, 0, 256),
		upperDirs:   []string{workUpper, homeUpper},
		useMountFDs: useMountFDs,
		createdDirs: map[string]bool{},
	}
	p.add(step{op: opMountStaging, path: stagingRoot, description: "mount its staging tmpfs"})
	p.mkdir(stagingRootFS)
	p.mkdir(stagingEmptyDir)
	p.mkdir(stagingStateDir)
	p.bindHostPath(step{source: plan.Sandbox.Dir, path: stagingStateDir, flags: attrNoSuidNoDev, idMap: idMapRequired})
	p.mountNode(root)
	// /proc/keys lists an unprivileged user's keys on the host.
	p.add(step{op: opBindMount, source: "/dev/null", path: stagingRootFS + "/proc/keys", optional: true})
	for _, overlay := range []engine.OverlayMount{plan.Home, plan.Work} {
		for _, path := range overlay.ReadOnly {
			if !filepath.IsAbs(path) {
				path = filepath.Join(overlay.Path, path)
			}
			p.add(step{
				op:          opRemountReadOnly,
				path:        stagingRootFS + root.resolveOverlayPath(overlay, path),
				description: "make " + textutil.QuoteShell(path) + " read-only",
			})
		}
	}
	p.add(step{op: opSetHostname, data: plan.Spec.Hostname, description: "set the hostname"})
	return p
}

// resolveOverlayPath returns the actual location of path in overlay, which a symlink in the image may have moved.
func (n *node) resolveOverlayPath(overlay engine.OverlayMount, path string) string {
	if n.kind == kindLayer && len(n.sources) > 0 && len(overlay.LowerDirs) > 0 &&
		n.sources[0] == overlay.LowerDirs[0].Dir {
		return n.path + strings.TrimPrefix(path, overlay.Path)
	}
	for _, child := range n.children {
		if resolved := child.resolveOverlayPath(overlay, path); resolved != path {
			return resolved
		}
	}
	return path
}

// addFinalSteps adds the steps after which no more setup is possible. A processRlimit of 0 sets no RLIMIT_NPROC.
func (p *mountPlan) addFinalSteps(processRlimit int64) {
	if processRlimit > 0 {
		p.add(step{op: opLimitProcesses, flags: uint64(processRlimit), description: "limit the number of processes"})
	}
	p.add(step{op: opPivotRoot, path: stagingRootFS, description: "pivot to its root filesystem"})
	p.add(step{op: opConfine, description: "drop its privileges"})
}

func (p *mountPlan) add(s step) { p.steps = append(p.steps, s) }

func (p *mountPlan) allocateName() string {
	p.lastName++
	return strconv.Itoa(p.lastName)
}

func (p *mountPlan) mkdir(path string) {
	if !p.createdDirs[path] {
		p.createdDirs[path] = true
		p.add(step{op: opMkdir, path: path, description: "create a mount point"})
	}
}

// mkdirParents creates the ancestors of base+relative below base. relative starts with a slash.
func (p *mountPlan) mkdirParents(base, relative string) {
	for i := 1; i < len(relative); i++ {
		if relative[i] == '/' {
			p.mkdir(base + relative[:i])
		}
	}
}

// bindHostPath adds s as a mount of the host path s.source.
func (p *mountPlan) bindHostPath(s step) {
	s.op = opBindMount
	if p.useMountFDs {
		s.op = opReceiveMount
	}
	s.description = "mount " + textutil.QuoteShell(s.source)
	p.add(s)
}

// mountNode adds the steps for n, whose mount point exists, and then for its descendants.
func (p *mountPlan) mountNode(n *node) {
	target := filepath.Join(stagingRootFS, n.path)
	description := "mount " + textutil.QuoteShell(n.path)
	switch n.kind {
	case kindReadOnlyDir, kindLayer, kindCache:
		p.mountOverlay(n, target, description)
	case kindScratch:
		name := p.allocateName()
		p.scratchDirs = append(p.scratchDirs, name)
		p.add(step{op: opBindMount, source: stagingStateDir + "/" + name, path: target, description: description})
		p.createMountpoints(n, target)
	case kindVirtualFS:
		p.add(newVirtualFSStep(n, target, description))
		p.createMountpoints(n, target)
	case kindHostFile:
		p.bindHostPath(step{source: n.sources[0], path: target, flags: attrReadOnly})
	case kindDevice:
		p.add(step{op: opBindMount, source: n.sources[0], path: target, description: description})
	case kindFile:
		p.add(step{op: opRemountReadOnly, path: target, description: description})
	}
	for _, child := range n.children {
		// A generated file in a read-only directory needs no mount of its own.
		if child.kind != kindFile || n.kind != kindReadOnlyDir {
			p.mountNode(child)
		}
	}
}

func newVirtualFSStep(n *node, target, description string) step {
	s := step{op: opMount, source: n.data, path: target, data: n.options, description: description}
	s.flags = unix.MS_NOSUID | unix.MS_NODEV
	switch n.data {
	case "proc":
		s.flags |= unix.MS_NOEXEC
	case "devpts":
		s.flags = unix.MS_NOSUID | unix.MS_NOEXEC
	case "sysfs":
		s.flags |= unix.MS_NOEXEC | unix.MS_RDONLY
		s.optional = true // an outer container may forbid it, and an empty /sys does not weaken isolation
	}
	return s
}

// mountOverlay creates mount points, generated files and whiteouts in a separate top
// lower layer. There they shadow the sources and stay out of the upper directory,
// where they would be collected as the workload's changes.
func (p *mountPlan) mountOverlay(n *node, target, description string) {
	var lowerDirs []string
	if len(n.children) > 0 || len(n.whiteouts) > 0 || len(n.sources) == 0 {
		topLayer := p.allocateName()
		p.mkdir(topLayer)
		p.createMountpoints(n, topLayer)
		lowerDirs = append(lowerDirs, topLayer)
	}
	if n.kind == kindReadOnlyDir && len(n.sources) == 0 {
		p.add(step{op: opBindMount, source: lowerDirs[0], path: target, flags: attrReadOnly, description: description})
		return
	}
	for _, source := range n.sources {
		name := p.allocateName()
		p.mkdir(name)
		p.bindHostPath(step{source: source, path: name, idMap: n.idMap})
		lowerDirs = append(lowerDirs, name)
	}
	overlay := step{
		op: opMount, source: "overlay", path: target, flags: unix.MS_NOSUID | unix.MS_NODEV, description: description,
	}
	if n.kind == kindReadOnlyDir {
		if len(lowerDirs) == 1 {
			lowerDirs = append(lowerDirs, stagingEmptyDir)
		}
		overlay.flags |= unix.MS_RDONLY
	} else {
		overlay.data = p.allocateUpperDir(n)
	}
	overlay.data += "userxattr,xino=off,lowerdir=" + strings.Join(lowerDirs, ":")
	p.add(overlay)
}

// allocateUpperDir returns the overlayfs options that make n writable. Without volatile, unmounting syncs
// the whole filesystem: 120 to 690 ms beside another writer. volatile needs a new workdir for each mount.
func (p *mountPlan) allocateUpperDir(n *node) (options string) {
	upperDir := n.data
	workDir := p.allocateName()
	if n.kind == kindCache {
		upperDir = p.allocateName()
		p.upperDirs = append(p.upperDirs, upperDir)
	}
	p.workDirs = append(p.workDirs, workDir)
	return "volatile,upperdir=" + stagingStateDir + "/" + upperDir + ",workdir=" + stagingStateDir + "/" + workDir + ","
}

// createMountpoints creates an entry for each child and whiteout of n in the empty directory base.
func (p *mountPlan) createMountpoints(n *node, base string) {
	var created []string
	for _, child := range n.children {
		relative := strings.TrimPrefix(child.path, strings.TrimSuffix(n.path, "/"))
		created = append(created, relative)
		p.mkdirParents(base, relative)
		description := "create " + textutil.QuoteShell(child.path)
		switch {
		case child.isDir():
			p.mkdir(base + relative)
		case child.kind == kindSymlink:
			p.add(step{op: opSymlink, source: child.data, path: base + relative, description: description})
		default:
			p.add(step{op: opWriteFile, data: child.data, path: base + relative, description: description})
		}
	}
	for _, relative := range n.whiteouts {
		if slices.ContainsFunc(created, func(ancestor string) bool { return fsutil.IsWithin(relative, ancestor) }) {
			continue
		}
		created = append(created, relative)
		p.mkdirParents(base, relative)
		// If a child is inside the masked directory, this step fails and the sandbox does not start.
		description := "mask " + textutil.QuoteShell(n.sources[0]+relative)
		p.add(step{op: opWhiteout, path: base + relative, description: description})
	}
}
