// Command dist packs built binaries for a release: an archive for each platform, a .deb for each of
// Linux's, and their checksums. `make dist` runs it from the top of the checkout.
//
// What it writes depends only on its arguments, the checkout and the Go release.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// release is what every package of one build shares.
type release struct {
	// version is as the binary reports it, and debian as dpkg orders it.
	version, debian string
	date            time.Time
}

// file is one that a package installs. Its path is from the installation's prefix.
type file struct {
	path string
	mode fs.FileMode
	data []byte
}

func main() {
	version := flag.String("version", "", "the `version` that the binaries report")
	epoch := flag.String("epoch", "", "the time of every file, in `seconds` since 1970")
	binaries := flag.String("binaries", "", "the `folder` that holds OS/ARCH/purser")
	out := flag.String("o", "", "the `folder` to write in")
	flag.Parse()
	r, err := newRelease(*version, *epoch)
	if err == nil {
		err = r.write(*out, *binaries, flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func newRelease(version, epoch string) (release, error) {
	debian, err := debianVersion(version)
	if err != nil {
		return release{}, err
	}
	seconds, err := strconv.ParseUint(epoch, 10, 33)
	if err != nil {
		return release{}, fmt.Errorf("the date %q is not in seconds since 1970; build in a git checkout, or set SOURCE_DATE_EPOCH", epoch)
	}
	return release{version, debian, time.Unix(int64(seconds), 0).UTC()}, nil
}

func (r release) write(out, binaries string, platforms []string) error {
	if len(platforms) == 0 {
		return errors.New("there is no platform to pack; name some, as in PLATFORMS=linux/amd64")
	}
	shared, err := r.sharedFiles()
	if err != nil {
		return err
	} else if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	sums := map[string][sha256.Size]byte{}
	for _, platform := range platforms {
		packages, err := r.pack(platform, filepath.Join(binaries, platform, "purser"), shared)
		if err != nil {
			return fmt.Errorf("packing %s: %w", platform, err)
		}
		for name, data := range packages {
			if err := os.WriteFile(filepath.Join(out, name), data, 0o644); err != nil {
				return err
			}
			sums[name] = sha256.Sum256(data)
		}
	}
	var list []byte
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		list = fmt.Appendf(list, "%x  %s\n", sums[name], name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), list, 0o644)
}

// pack returns a platform's packages, by their names.
func (r release) pack(platform, binary string, shared []file) (map[string][]byte, error) {
	system, arch, _ := strings.Cut(platform, "/")
	if system != "linux" && system != "darwin" || arch != "amd64" && arch != "arm64" {
		return nil, errors.New("releases are for linux and darwin, on amd64 and arm64; name those in PLATFORMS")
	}
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	notices, err := thirdPartyLicences(system, arch)
	if err != nil {
		return nil, err
	}
	files := append([]file{{"bin/purser", 0o755, program}, {docDir + "THIRD-PARTY", 0o644, notices}}, shared...)
	top := strings.Join([]string{"purser", strings.TrimPrefix(r.version, "v"), system, arch}, "_")
	packages := map[string][]byte{}
	if packages[top+".tar.gz"], err = r.archive(top, files); err == nil && system == "linux" {
		packages["purser_"+r.debian+"_"+arch+".deb"], err = r.deb(arch, files)
	}
	return packages, err
}
