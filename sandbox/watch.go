package sandbox

// Watch asks for a record of what a [Command] does, until the command ends. It changes
// nothing that the command can see, unless Invert or Forgive is set.
type Watch struct {
	// Folders are those in which opened files are noted. Folders below them are not included.
	Folders []string
	// Invert, when set, turns the exit of each process that has these arguments
	// from 0 into 1, and from anything else into 0. The process still does all its work.
	Invert []string
	// Forgive turns the exit of each process that has one of these lists of arguments into 0.
	Forgive [][]string

	// Seen is filled in by Exec. It comes from inside the sandbox, so a hostile job could forge it.
	Seen Trace
}

// Trace is what a command was seen to do.
type Trace struct {
	// Programs are in the order of their starts. The first is the command itself.
	Programs []Program
	// Opened lists the files that were opened, and Listed the folders, each once.
	Opened, Listed []string
	// Missed says why some programs or files may be missing. It is empty for a whole record.
	Missed string
}

// Program is one start of a program. A process that replaces its program starts another.
type Program struct {
	// Parent is the index of the program that started it. It is -1 for the command
	// itself, and for a program whose parent had already ended.
	Parent int
	// Replaces is set when it took over the process of its parent.
	Replaces bool
	// Path is the file that was run, as an absolute path.
	Path, Dir string
	Args, Env []string
	// Code is the exit code of its process, or [UnknownCode].
	Code int
	// Inverted is set when Code is the opposite of the program's own.
	Inverted bool
}

// UnknownCode is that of a process which outlived the command. Before Linux 6.15, which
// tells how another's child ended, it is that of every process but the command and an inverted one.
const UnknownCode = -1
