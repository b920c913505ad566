package runner

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/wire"
)

const (
	hostname = "cordon"
	userName = "cordon"
	// rootSubstituteID is the user and group ID in a sandbox that root starts, since many tools refuse uid 0.
	rootSubstituteID = 1000
)

// sandboxUser is the user that a workload runs as.
type sandboxUser struct {
	uid, gid uint32
	home     string
}

// getSandboxUser keeps the caller's IDs and the path of their home directory, so that paths in caches and
// toolchains stay valid. The directory itself is a new one. root is the work tree's.
func getSandboxUser(root string) sandboxUser {
	home := filepath.Clean(os.Getenv("HOME"))
	isUsable := filepath.IsAbs(home) && home != "/" && home != "/tmp" && !strings.ContainsAny(home, ":\n")
	if !isUsable || fsutil.IsWithin(home, root) {
		home = "/home/" + userName
	}
	return sandboxUser{
		uid:  cmp.Or(uint32(os.Getuid()), rootSubstituteID),
		gid:  cmp.Or(uint32(os.Getgid()), rootSubstituteID),
		home: home,
	}
}

// listEtcFiles returns the files in /etc that define the sandbox's users and host names.
func (u sandboxUser) listEtcFiles() []engine.File {
	newFile := func(name string, lines ...string) engine.File {
		return engine.File{Path: "/etc/" + name, Data: []byte(strings.Join(lines, "\n") + "\n")}
	}
	return []engine.File{
		newFile("passwd",
			"root:x:0:0:root:/root:/bin/sh",
			fmt.Sprintf("%s:x:%d:%d:Cordon:%s:/bin/sh", userName, u.uid, u.gid, u.home),
			"nobody:x:65534:65534:nobody:/nonexistent:/bin/false"),
		newFile("group", "root:x:0:", fmt.Sprintf("%s:x:%d:", userName, u.gid), "nogroup:x:65534:"),
		newFile("hostname", hostname),
		newFile("hosts", "127.0.0.1 localhost "+hostname, "::1 localhost ip6-localhost ip6-loopback"),
		newFile("resolv.conf", "nameserver "+wire.ResolverAddress),
		newFile("nsswitch.conf", "passwd: files", "group: files", "hosts: files dns"),
	}
}
