// Stands in for the launcher that NVIDIA's wheel of compute-sanitizer lacks. It is started with the
// target's own arguments, and the sanitizer follows the target by watching this fork, exec and wait.
#include <sys/wait.h>
#include <unistd.h>

int main(int, char** arguments) {
  if (fork() == 0) {
    execve(arguments[0], arguments, environ);
    _exit(127);
  }
  int status;
  while (waitpid(-1, &status, 0) > 0) {
  }
}
