package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/purserhq/purser/daemon"
)

// price is a table [prices.MODEL].
type price struct {
	Input      dollars  `toml:"input"`       // [Dollars](sessions.md#tokens-and-cost) for a million tokens of the models whose names start with MODEL.
	Output     dollars  `toml:"output"`      // The same for output.
	CacheRead  *dollars `toml:"cache_read"`  // The same for tokens read from a cache; by default as `input`.
	CacheWrite *dollars `toml:"cache_write"` // The same for tokens written to one; by default as `input`.
}

// dollars is for a million tokens.
type dollars struct{ n float64 }

func (d *dollars) UnmarshalText(text []byte) (err error) {
	d.n, err = strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(string(text)), "$"), 64)
	if err != nil || !(d.n >= 0 && d.n < 1e6) {
		return fmt.Errorf("%.40q is not a price; write the dollars for a million tokens, like 1.25", text)
	}
	return nil
}

// prices charges cached tokens as input, unless they have a price of their own.
func prices(tables map[string]price) (all map[string]daemon.Price) {
	for model, p := range tables {
		or := func(own *dollars) float64 {
			if own == nil {
				return p.Input.n
			}
			return own.n
		}
		if all == nil {
			all = map[string]daemon.Price{}
		}
		all[strings.TrimSpace(model)] = daemon.Price{Input: p.Input.n, Output: p.Output.n, CacheRead: or(p.CacheRead), CacheWrite: or(p.CacheWrite)}
	}
	return all
}
