package gateway_test

import (
	"github.com/cordon/cordon/internal/gateway"
	"github.com/cordon/cordon/internal/policyload"
)

func init() { gateway.ParsePolicyLayer = policyload.ParseLayer }
