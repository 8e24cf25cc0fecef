"""Infrastructure that all packages share. It is here so that `degradations` installs alone."""
