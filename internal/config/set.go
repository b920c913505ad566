package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/sandbox/api"
)

// SetForUser sets key to value in the user's settings file, and returns the file's path.
func SetForUser(key, value string) (string, error) {
	dir, err := store.GetConfigDir()
	if err != nil {
		return "", err
	}
	file, err := yamlconf.Find(dir, yamlconf.ConfigFileName)
	if err != nil {
		return "", err
	}
	return writeSetting(file, "", dir, key, value)
}

// SetForRepo is SetForUser for the settings file of the work tree at root.
func SetForRepo(root, key, value string) (string, error) {
	if root == "" {
		return "", newNoWorkspaceError()
	}
	file, err := yamlconf.FindInRepo(root, yamlconf.ConfigFileName)
	if err != nil {
		return "", err
	}
	return writeSetting(file, root, yamlconf.RepoDir, key, value)
}

// writeSetting updates file, or creates a file in dir if it is nil. Both paths are relative to root.
func writeSetting(file *yamlconf.File, root, dir, key, value string) (string, error) {
	if file == nil {
		file = &yamlconf.File{Name: filepath.Join(dir, yamlconf.ConfigFileName+".yml")}
	}
	data, err := editSetting(file, key, value)
	if err != nil {
		return "", err
	}
	if err := replaceFile(filepath.Join(root, file.Name), data); err != nil {
		return "", api.NewMissingDependencyError("cannot write the settings: "+err.Error(), "Make "+file.Name+" writable.")
	}
	return file.Name, nil
}

// replaceFile writes data atomically. It preserves the file mode, and a symlink such as one into a dotfiles repository.
func replaceFile(filePath string, data []byte) error {
	if target, err := filepath.EvalSymlinks(filePath); err == nil {
		filePath = target
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(filePath); err == nil {
		mode = info.Mode()
	}
	if err := os.MkdirAll(filepath.Dir(filePath), 0o755); err != nil {
		return err
	}
	if err := fsutil.WriteFileAtomic(filePath, data); err != nil {
		return err
	}
	return os.Chmod(filePath, mode)
}

// editSetting returns the content of file with key set to value, a command argument.
func editSetting(file *yamlconf.File, key, value string) ([]byte, error) {
	argument := &layer{}
	if err := argument.addShellValue(key, value, "config set"); err != nil {
		return nil, err
	}
	if len(argument.entries) != 1 {
		return nil, api.NewInvalidArgumentError("set one key at a time", "Write kube.namespace, for example.")
	}
	key = argument.entries[0].Key
	if _, err := yamlconf.Parse(file.Name, file.Data); err != nil {
		return nil, err
	}
	edited, err := yamlconf.SetKey(file, key, formatValue(argument.values.getValue(key)))
	if err != nil {
		return nil, err
	}
	if !preservesOtherKeys(file, edited, key) {
		return nil, api.NewInvalidArgumentError("cannot change "+key+" in "+file.Name+" without changing its other keys",
			"Edit the file manually; `cordon config show` checks it.")
	}
	return edited, nil
}

// preservesOtherKeys reports whether edited is valid and differs from file only in key. If file was invalid, the
// edit may have repaired it, and there is nothing to compare.
func preservesOtherKeys(file *yamlconf.File, edited []byte, key string) bool {
	after, err := parseFile(&yamlconf.File{Name: file.Name, Data: edited}, "/")
	if err != nil {
		return false
	}
	before, err := parseFile(file, "/")
	if err != nil {
		return true
	}
	return !slices.ContainsFunc(allKeys(), func(other string) bool {
		return other != key && formatValue(before.values.getValue(other)) != formatValue(after.values.getValue(other))
	})
}
