"""Work on whole files of data, in bounded memory and on all cores."""
