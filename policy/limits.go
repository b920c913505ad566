package policy

import (
	"math"
	"strconv"

	"github.com/cordon/cordon/internal/quantity"
)

// Limits are the resource limits of a run. A zero field is unset.
type Limits struct {
	Memory int64   `json:"memory,omitempty"` // bytes
	CPUs   float64 `json:"cpus,omitempty"`
	Pids   int64   `json:"pids,omitempty"`
	Disk   int64   `json:"disk,omitempty"` // bytes
}

// LimitsSpec contains the limits that a layer sets. Memory and Disk are in bytes.
type LimitsSpec struct {
	Memory Located[int64]
	CPUs   Located[float64]
	Pids   Located[int32]
	Disk   Located[int64]
}

const maxLimit = 1 << 60

// resourceLimit is one field of LimitsSpec, in a form that is common to all four.
type resourceLimit struct {
	key    string
	value  float64
	source Source
}

func (l resourceLimit) String() string {
	if l.key == "memory" || l.key == "disk" {
		return quantity.FormatSize(int64(l.value))
	}
	return strconv.FormatFloat(l.value, 'f', -1, 64)
}

// limitList contains the limits in the order of the fields of Limits.
type limitList [4]resourceLimit

func (s LimitsSpec) toList() limitList {
	return limitList{
		{"memory", float64(s.Memory.Value), s.Memory.Source},
		{"cpus", s.CPUs.Value, s.CPUs.Source},
		{"pids", float64(s.Pids.Value), s.Pids.Source},
		{"disk", float64(s.Disk.Value), s.Disk.Source},
	}
}

func (l limitList) toLimits() Limits {
	return Limits{Memory: int64(l[0].value), CPUs: l[1].value, Pids: int64(l[2].value), Disk: int64(l[3].value)}
}

func (l limitList) validateValues() error {
	for _, limit := range l {
		isInRange := limit.value > 0 && limit.value <= maxLimit // false for NaN
		if !limit.source.IsZero() && !isInRange {
			return limit.source.NewError("the "+limit.key+" limit cannot be "+limit.String(),
				"Set a positive value, or omit the limit to use the default.")
		}
	}
	return nil
}

// toFlagSpec returns the non-zero limits, each with its flag as the source.
func (l Limits) toFlagSpec() LimitsSpec {
	return LimitsSpec{
		Memory: locateFlag(l.Memory, "--memory"),
		CPUs:   locateFlag(l.CPUs, "--cpus"),
		Pids:   locateFlag(int32(max(-1, min(l.Pids, math.MaxInt32))), "--pids"),
		Disk:   locateFlag(l.Disk, "--disk"),
	}
}

func locateFlag[T int64 | float64 | int32](value T, flag string) Located[T] {
	if value == 0 {
		return Located[T]{}
	}
	return Located[T]{Value: value, Source: Source{File: flag}}
}
