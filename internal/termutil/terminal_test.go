package termutil

import (
	"io"
	"os"
	"syscall"
	"testing"
)

func TestPipeIsNotATerminal(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if IsTerminal(reader) || IsTerminal[io.Reader](nil) || IsInBackground(reader) || Detect(reader, writer) != nil {
		t.Error("a pipe or nil was detected as a terminal")
	}
	if NewCancelableReader(reader, nil) != reader {
		t.Error("NewCancelableReader wrapped a pipe")
	}
	_ = reader.Close()
	if _, err := writer.WriteString("x"); !IsClosedPipe(err) || IsClosedPipe(syscall.ENOSPC) {
		t.Errorf("IsClosedPipe misclassifies %v or ENOSPC", err)
	}
}

func TestCanceledReaderConsumesNoInput(t *testing.T) {
	t.Parallel()
	source, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	_, _ = writer.WriteString("abc")
	_ = writer.Close()
	canceled := make(chan struct{})
	reader := &cancelableReader{source: source, fd: int(source.Fd()), canceled: canceled}
	if count, err := reader.Read(make([]byte, 1)); count != 1 {
		t.Fatalf("before cancellation: read %d bytes, %v", count, err)
	}
	close(canceled)
	consumed, _ := io.ReadAll(reader)
	if remaining, _ := io.ReadAll(source); len(consumed) > 0 || string(remaining) != "bc" {
		t.Errorf("after cancellation: consumed %q, and left %q", consumed, remaining)
	}
}
