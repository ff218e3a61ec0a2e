"""From folders of pictures to labelled patches."""
