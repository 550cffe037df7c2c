"""One run of `classmark label`: a project, its learner in the background, and the export."""
