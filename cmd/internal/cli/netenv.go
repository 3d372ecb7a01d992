package cli

import (
	"fmt"
	"maps"
	"os"

	"github.com/purserhq/purser/proto/home"
)

// The variables that a daemon needs to reach its server are kept in the home. The keeper's
// environment is that of some earlier daemon, and a unit's is no place for a proxy's password.
const (
	networkEnvFile   = "network.json"
	networkEnvFormat = 1
)

var networkVariables = [...]string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

func networkEnv() map[string]string {
	env := map[string]string{}
	for _, name := range networkVariables {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

func networkEnvDiffers(dir home.Dir) bool {
	kept, _, err := home.Load[map[string]string](dir.Path(networkEnvFile), networkEnvFormat)
	return err != nil || !maps.Equal(kept, networkEnv())
}

// keepNetworkEnv makes this process's variables those of the daemons that follow.
func keepNetworkEnv(dir home.Dir) (changed bool, err error) {
	if kept, _, err := home.Load[map[string]string](dir.Path(networkEnvFile), networkEnvFormat); err != nil || maps.Equal(kept, networkEnv()) {
		return false, err
	} else if err := dir.Prepare(); err != nil {
		return false, err
	}
	if err := home.Save(dir.Path(networkEnvFile), networkEnvFormat, networkEnv()); err != nil {
		return false, fmt.Errorf("storing this shell's proxy and certificate variables for the daemon: %w; check the folder's permissions, and the space on the disk", err)
	}
	return true, nil
}

// restoreNetworkEnv replaces this process's variables with those that were kept.
func restoreNetworkEnv(dir home.Dir) error {
	kept, _, err := home.Load[map[string]string](dir.Path(networkEnvFile), networkEnvFormat)
	for _, name := range networkVariables {
		if value, set := kept[name]; err == nil && set {
			err = os.Setenv(name, value)
		} else if err == nil {
			err = os.Unsetenv(name)
		}
	}
	return err
}
