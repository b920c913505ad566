package sandbox_test

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithCleanEnv(m) }
