package hostimage

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/fsutil"
	"github.com/cordon/cordon/internal/hostimage/mask"
)

// addMaskRules registers rules for the directory at path.
func (b *builder) addMaskRules(path string, rules []mask.Rule) {
	if source, err := filepath.EvalSymlinks(path); err == nil {
		b.maskRules[source] = append(b.maskRules[source], rules...)
	}
}

// getRulesBelow returns the rules for source and for the directories below it. A
// tool's directory can lie within a wider mount, as Yarn's cache for root lies within /usr.
func (i *Image) getRulesBelow(source string) (rules []mask.Rule) {
	for _, directory := range slices.Sorted(maps.Keys(i.maskRules)) {
		if source == "" || !fsutil.IsWithin(directory, source) {
			continue
		}
		prefix := strings.TrimPrefix(directory+"/", source+"/")
		for _, rule := range i.maskRules[directory] {
			rule.Prefix = prefix
			rules = append(rules, rule)
		}
	}
	return rules
}

// maskResult has the directory of the mask layer for each mount source that needs one.
type maskResult struct {
	directories map[string]string
	err         error
}

// StartMasking acquires the mask layers in the background, for the next call of MaskMounts. i may be nil.
func (i *Image) StartMasking(ctx context.Context) {
	if i == nil || i.pending != nil {
		return
	}
	pending := make(chan maskResult, 1)
	i.pending = pending
	go func() {
		directories, err := i.acquireLayers(ctx)
		pending <- maskResult{directories, err}
	}()
}

func (i *Image) acquireLayers(ctx context.Context) (map[string]string, error) {
	directories := map[string]string{}
	for _, mount := range i.Mounts {
		rules := i.getRulesBelow(mount.Source)
		if len(rules) == 0 {
			continue
		}
		layer, err := mask.Acquire(ctx, i.request.MaskCacheDir, mount.Source, rules)
		if err != nil {
			return nil, err
		}
		if layer != nil {
			i.layers = append(i.layers, layer)
			directories[mount.Source] = layer.Name()
		}
	}
	return directories, nil
}

// MaskMounts gives each of the image's mounts that has credentials below it a mask layer, which stays valid until
// Release. mounts is a plan's copy of them. Each call looks for new credentials.
func (i *Image) MaskMounts(ctx context.Context, mounts []specs.Mount) error {
	i.StartMasking(ctx)
	result := <-i.pending
	i.pending = nil
	for index, mount := range mounts {
		if directory := result.directories[mount.Source]; directory != "" {
			mounts[index].Options = append(slices.Clip(mount.Options), engine.MaskOption+directory)
		}
	}
	return result.err
}

// Release allows the removal of the mask layers. No sandbox may be using them. i may be nil.
func (i *Image) Release() {
	if i == nil {
		return
	}
	if i.pending != nil {
		<-i.pending
	}
	for _, layer := range i.layers {
		_ = layer.Close() // read-only
	}
	i.layers = nil
	i.pending = nil
}
