// Stands in for the launcher that NVIDIA's wheel of compute-sanitizer lacks. The sanitizer follows its
// target by watching this fork, exec and wait.
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count < 2) return 127;
  // The target's path comes last, after its arguments.
  arguments[0] = arguments[count - 1];
  arguments[count - 1] = nullptr;
  if (fork() == 0) {
    execve(arguments[0], arguments, environ);
    _exit(127);
  }
  int status;
  while (waitpid(-1, &status, 0) > 0) {
  }
}
