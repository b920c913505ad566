package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/cordon/cordon/internal/layer"
)

// maxOutputFileBytes limits what a sandbox can write to the host through one output flag.
const maxOutputFileBytes = 512 << 20

// formatOutputFileName returns the file in the sandbox's home directory that the agent writes in place of flag.value.
func formatOutputFileName(flag flagValue) string { return fmt.Sprint(".cordon-output-", flag.index) }

// ExportOutputFiles copies the files that the user's output flags name from sandboxHome to the host. A file that the
// agent did not write is skipped.
func (a *Agent) ExportOutputFiles(ctx context.Context, sandboxHome layer.Reader) error {
	if len(a.userArgs.outputFiles) == 0 {
		return nil
	}
	var errs []error
	walkErr := sandboxHome.Walk(ctx, func(entry layer.Entry) error {
		if isDirectory(entry) {
			return fs.SkipDir
		}
		for _, flag := range a.userArgs.outputFiles {
			if formatOutputFileName(flag) != entry.Path {
				continue
			}
			if err := copyOutputFile(ctx, sandboxHome, entry, flag.value); err != nil {
				errs = append(errs, fmt.Errorf("write the agent's output file %s: %w", flag.value, err))
			}
		}
		return nil
	})
	return errors.Join(append(errs, walkErr)...)
}

func copyOutputFile(ctx context.Context, sandboxHome layer.Reader, entry layer.Entry, targetPath string) error {
	if entry.Kind != layer.File {
		return errors.New("the agent did not write a regular file")
	}
	if entry.Size > maxOutputFileBytes {
		return fmt.Errorf("it has %d bytes, and the limit is %d MiB", entry.Size, maxOutputFileBytes>>20)
	}
	return copyLayerFile(ctx, sandboxHome, entry, targetPath, 0o644)
}

// copyLayerFile copies entry.Size bytes of entry from reader to targetPath, which it creates with mode.
func copyLayerFile(
	ctx context.Context, reader layer.Reader, entry layer.Entry, targetPath string, mode fs.FileMode,
) error {
	source, err := reader.Open(ctx, entry.Path)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(targetPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, entry.Size)
	return errors.Join(err, target.Close())
}

func isDirectory(entry layer.Entry) bool {
	return entry.Kind == layer.Dir || entry.Kind == layer.OpaqueDir
}
