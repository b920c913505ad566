package mask

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// index is the stored result of a scan. It is current while the stat data of its paths is unchanged.
type index struct {
	// layer is the name of the layer's directory, or "" if nothing had to be masked.
	layer string
	// paths are relative to the source, and statHash is the sum of hashStat over them.
	paths    []string
	statHash uint64
}

// encode returns NUL-separated fields, which decode several times faster than JSON or gob.
func (i index) encode() []byte {
	return fmt.Appendf(nil, "%s\x00%d\x00%s", i.layer, i.statHash, strings.Join(i.paths, "\x00"))
}

// readIndex returns false for a file that is absent or truncated.
func readIndex(path string) (index, bool) {
	data, _ := os.ReadFile(path)
	fields := strings.Split(string(data), "\x00")
	if len(fields) < 3 {
		return index{}, false
	}
	statHash, err := strconv.ParseUint(fields[1], 10, 64)
	return index{layer: fields[0], statHash: statHash, paths: fields[2:]}, err == nil
}

func (i index) isCurrent(source string) bool {
	const minBatchSize = 128
	directory, err := unix.Open(source, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(directory)
	var total atomic.Uint64
	addBatch := func(paths []string) {
		var sum uint64
		for _, path := range paths {
			hash, _ := hashStat(directory, path)
			sum += hash
		}
		total.Add(sum)
	}
	batches := slices.Collect(slices.Chunk(i.paths, max(minBatchSize, len(i.paths)/runtime.GOMAXPROCS(0)+1)))
	var group sync.WaitGroup
	for _, batch := range batches[1:] {
		group.Go(func() { addBatch(batch) })
	}
	addBatch(batches[0])
	group.Wait()
	return total.Load() == i.statHash
}

// hashStat returns a hash of the stat data of path, relative to the descriptor directory, and its change time.
// The hash is 0 if path does not exist.
func hashStat(directory int, path string) (hash uint64, changeTime time.Time) {
	var stat unix.Stat_t
	if unix.Fstatat(directory, path, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0, time.Time{}
	}
	fields := make([]byte, 0, 32)
	for _, field := range [...]int64{int64(stat.Ino), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} {
		fields = binary.LittleEndian.AppendUint64(fields, uint64(field))
	}
	return xxhash.Sum64(fields), time.Unix(stat.Ctim.Unix())
}
