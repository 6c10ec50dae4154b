package sandbox

import "context"

// Images provides the systems that whole machines and containers run in.
type Images interface {
	// Pull returns an image that a job named. If it cannot be had, the error is an [*ImageError].
	Pull(ctx context.Context, name string) (*Image, error)
	// CheckAllowed refuses an image whose registry the job may not read from.
	CheckAllowed(ctx context.Context, name string) error
	// System returns the image for a job that asks for root and names none.
	System(ctx context.Context) (*Image, error)
	// WithPackages returns a minimal system with these of the distribution's packages.
	WithPackages(ctx context.Context, packages []string) (*Image, error)
}

// Image is an unpacked system, and how it asks to be run.
type Image struct {
	// Dir holds its files on the host. Nothing may write there.
	Dir string `json:"-"`
	// Release lets the files be evicted.
	Release func() `json:"-"`

	Env, Entrypoint, Cmd      []string
	User, WorkDir, StopSignal string
	// Ports are the TCP ports that it exposes.
	Ports []int
	// HealthArgs is the command of its health check, and Health has that check's timing.
	HealthArgs []string
	Health     Health
	HasSudo    bool
}

// ImageError is an [ErrUnsupported] for an image that could not be pulled.
type ImageError struct {
	Name string
	Err  error
}

func (e *ImageError) Error() string {
	return "the image " + e.Name + " could not be pulled: " + e.Err.Error()
}

func (e *ImageError) Unwrap() []error { return []error{ErrUnsupported, e.Err} }

// Container runs one [Command] in an image of its own. It shares the sandbox's
// loopback, [Home] and [Temp], and what it writes elsewhere is discarded.
//
// The command's Args follow the entrypoint, in place of the image's own, and
// its Env is added to the image's.
type Container struct {
	Image string
	// Entrypoint replaces the image's when set.
	Entrypoint []string
	// Links are symbolic links to make, from each path to its target.
	Links map[string]string
}
