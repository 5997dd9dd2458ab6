package cluster

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Java is a compiled Java program, ready to run against Apache Curator.
type Java struct {
	// Optimize gives the JVM its ordinary compilers and collector, as a
	// benchmark must. Without it the JVM is set to start quickly.
	Optimize bool

	java, classPath, class string
	flags                  []string
}

// Java compiles the source of one public class against Debian's Curator.
func (c *Cluster) Java(ctx context.Context, class, source string) (*Java, error) {
	const jdk = "default-jdk-headless"
	javac, err := Find("javac", jdk)
	if err != nil {
		return nil, err
	}
	program, err := newJava(class, "libcurator-recipes-java",
		"curator-recipes", "curator-framework", "curator-client", "zookeeper", "zookeeper-jute", "guava", "slf4j-api", "slf4j-nop")
	if err != nil {
		return nil, err
	}
	dir, err := c.Dir("java")
	if err != nil {
		return nil, err
	}
	file, err := site{dir: dir}.write(class+".java", source)
	if err != nil {
		return nil, err
	}
	program.classPath = dir + ":" + program.classPath
	return program, runToEnd(exec.CommandContext(ctx, javac, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
		"-proc:none", "-encoding", "UTF-8", "-cp", program.classPath, "-d", dir, file))
}

func newJava(class, debianPackage string, jars ...string) (*Java, error) {
	paths := make([]string, len(jars))
	for i, jar := range jars {
		paths[i] = "/usr/share/java/" + jar + ".jar"
		if _, err := os.Stat(paths[i]); err != nil {
			return nil, &MissingError{jar + ".jar", debianPackage}
		}
	}
	java, err := Find("java", "default-jre-headless")
	return &Java{java: java, classPath: strings.Join(paths, ":"), class: class}, err
}

// With returns the same program with more system properties, each name=value.
func (j *Java) With(properties ...string) *Java {
	with := *j
	for _, property := range properties {
		with.flags = append(slices.Clip(with.flags), "-D"+property)
	}
	return &with
}

// Command returns the command that runs the program, for [Cluster.Start].
func (j *Java) Command(args ...string) Command {
	// A killed JVM would leave its performance counters in /tmp.
	flags := []string{"-XX:-UsePerfData", "-Dfile.encoding=UTF-8", "-cp", j.classPath}
	if !j.Optimize {
		flags = append(flags, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g")
	}
	return Command{Name: j.class, Path: j.java, Args: slices.Concat(j.flags, flags, []string{j.class}, args)}
}
