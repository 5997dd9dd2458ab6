package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/ticketlock/ticketlock"

// A MissingError reports a program or library that is not installed.
type MissingError struct {
	Name    string // what was looked for
	Package string // the Debian package that has it
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s is not installed: run `sudo apt-get install %s`", e.Name, e.Package)
}

// ServerPathEnv names a variable that lists, as PATH does, folders of server
// programs to use instead of Debian's. scripts/install-servers makes such folders.
const ServerPathEnv = "TICKETLOCK_SERVER_PATH"

// Substitute returns the path of a program in the folders of [ServerPathEnv], if it is there.
func Substitute(program string) (path string, found bool) {
	for _, dir := range filepath.SplitList(os.Getenv(ServerPathEnv)) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, true
		}
	}
	return "", false
}

// Find returns the path of a program. It prefers a [Substitute], and looks also
// where Debian keeps servers out of an ordinary user's PATH. Its error is a [*MissingError].
func Find(program, debianPackage string) (string, error) {
	if path, found := Substitute(program); found {
		return path, nil
	}
	versioned, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	slices.Reverse(versioned)
	for _, candidate := range append(versioned, program, "/usr/sbin/"+program) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{program, debianPackage}
}

// Build compiles a main package of this module, such as "cmd/ticketd", and
// returns the program's path. The working directory must be in a checkout.
func (c *Cluster) Build(ctx context.Context, pkg string) (string, error) {
	dir, err := c.Dir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", path, module+"/"+pkg)
	return path, runToEnd(build)
}

// compileLibrary compiles C source into a library for LD_PRELOAD. macros holds
// the name and then the text of each string that the source needs.
func compileLibrary(ctx context.Context, library, source string, macros ...string) error {
	compiler, err := Find("cc", "gcc")
	if err != nil {
		return err
	}
	args := []string{"-shared", "-fPIC", "-o", library}
	for macro := range slices.Chunk(macros, 2) {
		args = append(args, "-D"+macro[0]+"="+strconv.Quote(macro[1]))
	}
	compile := exec.CommandContext(ctx, compiler, append(args, "-x", "c", "-")...)
	compile.Stdin = strings.NewReader(source)
	return runToEnd(compile)
}

// runToEnd runs a short-lived program, and puts its output in any error.
func runToEnd(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// runUnprivileged is runToEnd for a program that refuses to run as root. It
// runs in dir, which becomes its own.
func runUnprivileged(ctx context.Context, dir, path string, args ...string) error {
	owner, err := yield(dir)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.SysProcAttr = dir, ownGroup(owner)
	return runToEnd(cmd)
}

// An account is a user other than our own.
type account struct{ uid, gid uint32 }

// yield gives dir to the user "nobody" if we are root, and returns that user.
// Otherwise it returns nil, which stands for our own.
func yield(dir string) (*account, error) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil, nil
	}
	return &account{nobody, nobody}, os.Chown(dir, nobody, nobody)
}
