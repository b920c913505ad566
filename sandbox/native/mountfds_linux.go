package native

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/textutil"
)

// sendMountFDs sends the guest a detached mount for each opReceiveMount step. With a
// remapped identity, the guest can neither traverse root's directories nor create an idmap.
//
// Only one descriptor is open at a time, because a multithreaded process stalls
// for milliseconds whenever its descriptor table grows.
func (c *container) sendMountFDs(controlSocket int, steps []step) error {
	idMaps := &idMapCache{target: c.identity, namespaces: map[[2]uint32]int{}}
	defer idMaps.close()
	for _, s := range steps {
		if s.op != opReceiveMount {
			continue
		}
		mountFD, err := cloneMount(s, idMaps)
		if err != nil && s.idMap == idMapOrEmpty {
			c.notes = append(c.notes, fmt.Sprintf(
				"The cache %s started empty: its file system does not support idmapped mounts.",
				textutil.QuoteShell(s.source)))
			s.source = filepath.Join(c.plan.Sandbox.Dir, "empty-"+s.path)
			err = os.Mkdir(s.source, 0o755)
			if err == nil {
				mountFD, err = cloneMount(s, idMaps)
			}
		}
		if err != nil {
			return diagnoseCloneMountError(s, err)
		}
		err = unix.Sendmsg(controlSocket, []byte{0}, unix.UnixRights(mountFD), nil, unix.MSG_NOSIGNAL)
		_ = unix.Close(mountFD)
		if err != nil {
			break // the guest failed at an earlier step, which its setupResult reports
		}
	}
	return nil
}

// cloneMount returns a detached bind mount of s.source with the attributes s.flags.
func cloneMount(s step, idMaps *idMapCache) (int, error) {
	mountFD, err := unix.OpenTree(unix.AT_FDCWD, s.source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("open_tree", err)
	}
	attributes := unix.MountAttr{Attr_set: s.flags, Propagation: unix.MS_PRIVATE}
	if s.idMap != noIDMap {
		var namespace int
		namespace, err = idMaps.getNamespace(mountFD)
		attributes.Attr_set |= unix.MOUNT_ATTR_IDMAP
		attributes.Userns_fd = uint64(namespace)
	}
	if err == nil {
		err = os.NewSyscallError("mount_setattr", unix.MountSetattr(mountFD, "", unix.AT_EMPTY_PATH, &attributes))
	}
	if err != nil {
		_ = unix.Close(mountFD)
	}
	return mountFD, err
}
