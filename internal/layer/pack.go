package layer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
)

// Pack returns a tar stream of the files, directories and symlinks of src for which
// include returns true. An error from include acts like one from the visit function of Reader.Walk.
func Pack(ctx context.Context, src Reader, include func(Entry) (bool, error)) io.ReadCloser {
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writer.CloseWithError(writeArchive(ctx, writer, src, include))
	}()
	return archiveReader{reader, done}
}

// IncludeAll is the include function for Pack that accepts every entry.
func IncludeAll(Entry) (bool, error) { return true, nil }

// archiveReader is the result of Pack. After Close returns, the layer is no longer read.
type archiveReader struct {
	*io.PipeReader
	done <-chan struct{}
}

func (r archiveReader) Close() error {
	err := r.PipeReader.Close()
	<-r.done
	return err
}

func writeArchive(ctx context.Context, w io.Writer, src Reader, include func(Entry) (bool, error)) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	archive := tar.NewWriter(buffered)
	err := src.Walk(ctx, func(e Entry) error {
		if e.Kind == Deleted || e.Kind == Special {
			return nil
		}
		included, err := include(e)
		if err != nil || !included {
			return err
		}
		if err := writeEntry(ctx, archive, src, e); err != nil {
			return fmt.Errorf("archive %q: %w", e.Path, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func writeEntry(ctx context.Context, archive *tar.Writer, src Reader, e Entry) error {
	header := &tar.Header{Typeflag: tar.TypeDir, Name: e.Path, Mode: 0o755, ModTime: e.ModTime, Format: tar.FormatPAX}
	if e.Kind == Symlink {
		header.Typeflag = tar.TypeSymlink
		header.Linkname = e.Target
	}
	if e.Kind != File {
		return archive.WriteHeader(header)
	}
	header.Typeflag = tar.TypeReg
	header.Size = e.Size
	if !e.Executable {
		header.Mode = 0o644
	}
	content, err := src.Open(ctx, e.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, content, e.Size)
	if errors.Is(err, io.EOF) {
		// The file is shorter than e.Size. The archive's reader would take io.EOF for a complete archive.
		return io.ErrUnexpectedEOF
	}
	return err
}
