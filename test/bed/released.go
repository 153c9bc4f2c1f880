package bed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// At returns a Builder for an earlier commit, whose files it unpacks into bin/commits once.
func (b *Builder) At(ctx context.Context, commit string) (*Builder, error) {
	root := filepath.Join(b.Root, "bin/commits", commit)
	return &Builder{Root: root, progress: b.progress}, b.locked("Unpacking "+commit, func() error {
		if _, err := os.Stat(root); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if _, err := run(exec.CommandContext(ctx, "git", "-C", b.Root, "cat-file", "-e", commit+"^{commit}")); err != nil {
			return fmt.Errorf("this checkout lacks commit %s; in a shallow clone, run `git fetch --unshallow`: %w", commit, err)
		}
		return b.unpack(ctx, commit, root)
	})
}

// unpack renames last, so that an interrupted run leaves nothing that passes for the whole tree.
func (b *Builder) unpack(ctx context.Context, commit, root string) error {
	partial, archive := root+".partial", root+".tar"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "git", "-C", b.Root, "archive", "--output", archive, commit),
		exec.CommandContext(ctx, "tar", "-xf", archive, "-C", partial),
		// With today's libraries nearly all is compiled already.
		exec.CommandContext(ctx, "cp", filepath.Join(b.Root, "go.mod"), filepath.Join(b.Root, "go.sum"), partial),
	} {
		if _, err := run(cmd); err != nil {
			return err
		}
	}
	return errors.Join(os.Remove(archive), os.Rename(partial, root))
}

// APIDiff returns the apidiff command. It has a module of its own, since it needs newer libraries than the managers.
func (b *Builder) APIDiff(ctx context.Context) (string, error) {
	return b.Tool(ctx, filepath.Join(b.Root, "hack/apidiff"), "golang.org/x/exp/cmd/apidiff", "apidiff")
}
