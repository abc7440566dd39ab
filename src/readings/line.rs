//! What one line holds: named values, columns, the words of a header, or something else.
//!
//! A line counts only if all of it is understood, so a message that merely has a number in it does not.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

use super::{prefix, respell};
use crate::base::pattern::fixed;

const LONGEST_NAME: usize = 64;
const LONGEST_HEADING: usize = 32;
const MOST_VALUES: usize = 256;
/// Its square still fits, with room for a sum.
pub const LARGEST_NUMBER: f64 = 1e100;

#[derive(Debug, PartialEq)]
pub enum Line {
    Pairs {
        pairs: Vec<Pair>,
        has_decimal_comma: bool,
    },
    /// A cell that holds text is none. One that was meant as a number, and is none, is NaN.
    Columns {
        source: String,
        cells: Vec<Option<Cell>>,
        separator: char,
        has_decimal_comma: bool,
    },
    Words {
        names: Vec<String>,
        separator: char,
    },
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Pair {
    pub source: String,
    pub name: String,
    pub number: f64,
    pub unit: String,
}

#[derive(Debug, PartialEq)]
pub struct Cell {
    pub number: f64,
    pub unit: String,
}

/// Names that differ stay different.
pub fn short(name: &str) -> String {
    let start = name[..name.floor_char_boundary(LONGEST_NAME)].replace(char::is_control, " ");
    if name.len() <= LONGEST_NAME {
        return start;
    }
    format!("{start}…{:08x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(name) as u32)
}

/// A number and perhaps its unit, and nothing else.
fn cell_of(text: &str) -> Option<Cell> {
    if let Some(hex) = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
        return Some(Cell { number: hex as f64, unit: String::new() });
    }
    let digits = fixed!(r"^[-+]?(?:[0-9]+(?:[.,][0-9]+|\.)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?").find(text)?.as_str();
    let unit = text[digits.len()..].trim_start();
    let is_unit = unit.is_empty() || fixed!(r"^(?:[\pL°%*'\x22][\pL°%/^*²³·]{0,9}[23]?|[°*] [CF])$").is_match(unit);
    let number =
        digits.replace(',', ".").parse().ok().filter(|number: &f64| is_unit && number.abs() <= LARGEST_NUMBER)?;
    Some(Cell { number, unit: unit.into() })
}

/// Takes the two parts of [`prefix::split`].
pub fn parse(source: &str, text: &str) -> Line {
    let text = &*respell::plain(text);
    if text.ends_with('}') {
        return json_in(source, text).unwrap_or(Line::Other);
    }
    pairs_in(source, text).or_else(|| columns_in(source, text)).unwrap_or(Line::Other)
}

fn json_in(source: &str, text: &str) -> Option<Line> {
    let (label, object) = text.split_at(text.find('{')?);
    let mut pairs = Vec::new();
    add_numbers(&serde_json::from_str(&as_json(object)).ok()?, "", &mut pairs);
    let source = source_of(source, label.trim_end_matches([' ', ':', '=']));
    let pair = |(name, number): (String, f64)| Pair {
        source: source.clone(),
        name: short(&name),
        number,
        unit: String::new(),
    };
    if pairs.is_empty() {
        None
    } else {
        Some(Line::Pairs { pairs: pairs.into_iter().map(pair).collect(), has_decimal_comma: false })
    }
}

/// Python prints a dictionary nearly as JSON.
fn as_json(object: &str) -> Cow<'_, str> {
    if !object.starts_with("{'") {
        return object.into();
    }
    fixed!(r"(: )(?:True|False|None|-?inf|nan)").replace_all(object, "${1}null").replace('\'', "\"").into()
}

fn add_numbers(value: &Value, path: &str, pairs: &mut Vec<(String, f64)>) {
    let under = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Object(fields) => {
            for (name, inner) in fields {
                add_numbers(inner, &under(name), pairs);
            }
        }
        Value::Array(items) => {
            for (index, inner) in items.iter().enumerate() {
                add_numbers(inner, &under(&(index + 1).to_string()), pairs);
            }
        }
        // `String(value, 2)` is how Arduino programs round a number.
        _ => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            if let Some(number) = number.filter(|number| number.abs() <= LARGEST_NUMBER && pairs.len() < MOST_VALUES) {
                pairs.push((path.into(), number));
            }
        }
    }
}

fn only_counts(label: &str) -> bool {
    // One digit is a channel, as it is in brackets.
    !fixed!(r"^#?[0-9]$").is_match(label) && fixed!(
        r"^(?:(?i-u:sample|reading|measurement|count|loop|iteration|packet|frame|seq|tick) ?#? ?|[nt][ #]+|#)?[0-9.]+(?: ?m?s)?$"
    )
    .is_match(label)
}

/// The label before some values, unless it only counts them or gives their level.
pub fn source_of(module: &str, label: &str) -> String {
    let label = label.trim();
    short(if label.is_empty() || only_counts(label) || prefix::is_level(label) && label.len() > 1 {
        module
    } else {
        label
    })
}

/// `name:value` and `name=value`.
fn pairs_in(module: &str, text: &str) -> Option<Line> {
    // A name may end in its number or its unit: `Temp 1`, `temp(C)`.
    let names = fixed!(
        r"[\pL_][\pL\pN_./-]*(?: [0-9]{1,2}(?:\.[0-9])?: +|(?: ?(?:\([^()]{1,12}\)|\[[^\[\]]{1,12}\]))? *[:=] *)"
    );
    let mut found = names.find_iter(text).peekable();
    let (mut label, mut source) = (&text[..found.peek()?.start()], short(module));
    let (mut pairs, mut has_decimal_comma) = (Vec::<Pair>::new(), false);
    // In `accel x=1 y=2 gyro x=3`, its return shows that a word before it is a label and no unit.
    let labelled_name =
        found.peek().map(|first| first.as_str()).filter(|_| label.trim().ends_with(char::is_alphabetic));
    while let Some(head) = found.next() {
        let mut name = head.as_str().trim_end_matches([' ', ':', '=']).to_owned();
        let rest = &text[head.end()..found.peek().map_or(text.len(), |next| next.start())];
        let words = label.trim().trim_end_matches([':', '|', '-', '>', ' ']);
        // More words are a sentence, unless they are written as a title: `ADC1 Channel[2] Raw Data`.
        let is_title =
            !words.split_whitespace().chain([name.as_str()]).any(|word| word.starts_with(char::is_lowercase));
        if words.split_whitespace().count() > if is_title { 4 } else { 2 } || words.contains([',', ';']) {
            return None;
        }
        // "Soil moisture: 40" has a name of two words, and "accel x=1" a source.
        if label.trim_end().ends_with(char::is_alphabetic) && head.as_str().ends_with(' ') {
            name = format!("{words} {name}");
        }
        if !words.is_empty() {
            source = source_of(module, words);
        }
        if rest.trim().is_empty() {
            (source, label) = (source_of(module, &name), "");
            continue;
        }
        // Alone on its line, it is a row of columns.
        if (found.peek().is_some() || !pairs.is_empty())
            && let Some(cells) = vector_in(rest)
        {
            for (index, Cell { number, unit }) in cells.into_iter().enumerate().take(MOST_VALUES - pairs.len()) {
                pairs.push(Pair {
                    source: source.clone(),
                    name: short(&format!("{name}.{}", index + 1)),
                    number,
                    unit,
                });
            }
            label = "";
            continue;
        }
        let mut value;
        (value, label) = split_value(rest, found.peek().is_some())?;
        if label.is_empty()
            && found.peek().is_some_and(|next| Some(next.as_str()) == labelled_name)
            && let Some((before, word)) = value.rsplit_once(' ')
            && word.len() > 1
        {
            (value, label) = (before, word);
        }
        let cells = cells_of(value);
        // A state or an address beside the numbers.
        let is_state = !value.contains([' ', ',', '[']) || !pairs.is_empty() && fixed!(r"^\pL+ \pL+$").is_match(value);
        if cells.is_empty() && !is_state || only_counts(&name) {
            return None;
        }
        for Cell { number, unit } in cells.into_iter().take(MOST_VALUES - pairs.len()) {
            has_decimal_comma |= value.contains(',');
            let mut name = short(&name);
            let is_same = |pair: &&Pair| pair.source == source && pair.name.split('#').next() == Some(&name);
            if let earlier @ 1.. = pairs.iter().filter(is_same).count() {
                name = format!("{name}#{}", earlier + 1);
            }
            pairs.push(Pair { source: source.clone(), name, number, unit });
        }
    }
    if pairs.is_empty() { None } else { Some(Line::Pairs { pairs, has_decimal_comma }) }
}

/// The axes of one reading, with their common unit: `1, 2, 3 g` or `(1, 2)`. Without brackets, two numbers could be one
/// with a decimal comma.
fn vector_in(text: &str) -> Option<Vec<Cell>> {
    let text = text.trim_end_matches([',', ';', '|', '\t', ' ']);
    let parts =
        fixed!(r"^([(\[])?([-+.0-9][-+.0-9eE]*(?:[,\t ]+[-+.0-9][-+.0-9eE]*)+)[)\]]? ?([^ ,]*)$").captures(text)?;
    let numbers = parts[2].split([',', '\t', ' ']).filter(|number| !number.is_empty());
    let cells: Vec<Cell> = numbers.map(|number| cell_of(&format!("{number} {}", &parts[3]))).collect::<Option<_>>()?;
    let has_decimal_commas = parts[2].contains(' ') && fixed!(r",[0-9]").is_match(&parts[2]);
    if has_decimal_commas || cells.len() < 3 && parts.get(1).is_none() { None } else { Some(cells) }
}

/// One number, or the same reading in two units: `21.5°C 70.7°F`.
fn cells_of(value: &str) -> Vec<Cell> {
    if let Some(cell) = cell_of(value) {
        return vec![cell];
    }
    match value.split_once(' ').map(|(first, second)| (cell_of(first), cell_of(second))) {
        Some((Some(first), Some(second))) if !first.unit.is_empty() && first.unit != second.unit => vec![first, second],
        _ => Vec::new(),
    }
}

/// The value, and the words before the next name. A comma between digits is a decimal one.
fn split_value(rest: &str, has_next: bool) -> Option<(&str, &str)> {
    let Some(separator) = fixed!(r"[;|\t]|,(?:[^0-9]|$)|  ").find(rest) else { return Some((rest.trim(), "")) };
    let label = rest[separator.start()..].trim_start_matches([',', ';', '|', '\t', ' ']);
    if !has_next && !label.is_empty() {
        // A unit may be aligned far from its number.
        return if separator.as_str() == "  " { Some((rest.trim(), "")) } else { None };
    }
    Some((rest[..separator.start()].trim(), label))
}

fn columns_in(module: &str, text: &str) -> Option<Line> {
    let (mut source, mut text) = (short(module), text);
    if let Some(label) = fixed!(r"^([\pL_][\pL\pN_.#/-]*(?: [\pL\pN_.#-]+)?) ?[:=] *\t?").captures(text) {
        (source, text) = (source_of(module, &label[1]), &text[label[0].len()..]);
    }
    // Python prints a tuple or a list.
    for (open, close) in [('(', ')'), ('[', ']')] {
        text = text.strip_prefix(open).and_then(|inner| inner.strip_suffix(close)).unwrap_or(text);
    }
    let last_sign = text.trim_end().chars().next_back();
    let text = text.trim_start_matches(['#', ' ']).trim_end_matches([',', ';', '\t', ' ']);
    let is_spaced_with_decimal_commas =
        fixed!(r"^[-+]?[0-9]+(?:,[0-9]+)?(?: +[-+]?[0-9]+(?:,[0-9]+)?)+$").is_match(text);
    let separator =
        [';', '\t', '|', ','].into_iter().find(|&sign| text.contains(sign) && !is_spaced_with_decimal_commas);
    let texts: Vec<&str> = match separator {
        // A comma and a tab together are one separator.
        Some(separator) => {
            let cells = split_outside_quotes(text, separator);
            cells.map(|cell| cell.trim().trim_end_matches(',').trim_matches('"')).collect()
        }
        None if cell_of(text).is_some() => vec![text],
        None => split_at_spaces(text),
    };
    let mut cells: Vec<Option<Cell>> = texts.iter().take(MOST_VALUES).map(|cell| cell_of(cell)).collect();
    let (separator, numbers) = (separator.unwrap_or(' '), cells.iter().flatten().count());
    let is_nan = |text: &&str| fixed!(r"^(?i-u:[-+]?(?:nan|inf|ovf))$").is_match(text);
    // Alone behind a label it is a named value.
    if numbers == 0 && !(texts.iter().all(is_nan) && (texts.len() > 1 || source == module)) {
        let is_name = |cell: &&str| {
            !cell.is_empty()
                && cell.len() <= LONGEST_HEADING
                && !cell.ends_with(['.', '!', ':'])
                && cell.split(' ').count() <= 3
        };
        let is_header = texts.len() > 1 && texts.len() <= MOST_VALUES && texts.iter().all(is_name);
        return if is_header { Some(Line::Words { names: distinct(&texts), separator }) } else { None };
    }
    let is_missing = |text: &str| fixed!(r"^(?i-u:[-+]?(?:nan|inf|ovf)|-+|n/?a|null|none|)$").is_match(text);
    let words = texts.iter().zip(&cells).filter(|(text, cell)| cell.is_none() && !is_missing(text));
    let words: Vec<&str> = words.map(|(text, _)| *text).collect();
    let is_time = |text: &str| fixed!(r"^[-0-9]{10}T[0-9:]{8}").is_match(text);
    let is_prose = |text: &&str| text.contains([' ', ':', '=']) && text.contains(char::is_alphabetic) && !is_time(text);
    // With spaces alone, only a label at the start tells a row from a sentence.
    let has_label = cells.first()?.is_none() && !is_missing(texts[0]);
    if words.iter().any(is_prose)
        || separator == ' ' && (words.len() > usize::from(has_label) || has_label && numbers < 2)
    {
        return None;
    }
    if has_label && texts[0].starts_with(|c: char| c.is_alphabetic() || c == '$') {
        source = source_of(&source, texts[0]);
    }
    let has_decimal_comma = texts.iter().zip(&cells).any(|(text, cell)| cell.is_some() && text.contains(','));
    for (index, (text, cell)) in texts.iter().zip(&mut cells).enumerate().filter(|(_, (_, cell))| cell.is_none()) {
        let is_label = index == 0 && text.trim_start_matches('$').starts_with(char::is_alphabetic);
        let is_date_or_time = fixed!(r"[0-9][-:/][0-9]").is_match(text);
        if is_nan(text) || text.contains(|sign: char| sign.is_ascii_digit()) && !is_label && !is_date_or_time {
            *cell = Some(Cell { number: f64::NAN, unit: String::new() });
        }
    }
    // The last cell may be empty only this time.
    if last_sign == Some(separator) {
        cells.push(None);
    }
    Some(Line::Columns { source, cells, separator, has_decimal_comma })
}

/// In `21.5 C 40 %` each number keeps its unit. A longer word would make a sentence: `3 sent 2 lost`.
fn split_at_spaces(text: &str) -> Vec<&str> {
    if fixed!(r"^(?:[-+]?[0-9.]+ [^ 0-9]{1,3}(?: +|$))+$").is_match(text) {
        return fixed!(r"[^ ]+ [^ ]+").find_iter(text).map(|cell| cell.as_str()).collect();
    }
    text.split_whitespace().collect()
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    // A lone one stands for inches or seconds.
    let (has_quotes, mut is_quoted) = (text.starts_with('"') || text.contains(&format!("{separator}\"")), false);
    text.split(move |sign| {
        is_quoted ^= has_quotes && sign == '"';
        sign == separator && !is_quoted
    })
}

fn distinct(names: &[&str]) -> Vec<String> {
    let name = |(index, name): (usize, &&str)| {
        if names[..index].contains(name) { format!("{name}#{}", index + 1) } else { short(name) }
    };
    names.iter().enumerate().map(name).collect()
}

#[cfg(test)]
mod tests {
    use crate::readings::{Naming, Reader};

    fn read(lines: &str) -> String {
        let (mut reader, mut naming) = (Reader::default(), Naming::default());
        let values = lines.lines().filter_map(|line| reader.read(line)).flat_map(|row| row.values);
        values
            .map(|value| format!("{}={}{}", naming.name_of(&value.source, &value.name), value.number, value.unit))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn numbers_are_read_as_firmware_prints_them() {
        for (lines, values) in [
            ("temp:21.5,hum:40", "temp=21.5 hum=40"),
            ("temp:-21.5\thum:+4e1 ", "temp=-21.5 hum=40"),
            (">temp:21.5", "temp=21.5"),
            ("temp=21.5C hum=40% v=3.3 V state=OK ip=10.0.0.1 id=0x1F", "temp=21.5C hum=40% v=3.3V id=31"),
            ("Temperature = 21.50 *C", "Temperature=21.5*C"),
            ("Humidity: 40.00%  Temperature: 21.50°C", "Humidity=40% Temperature=21.5°C"),
            ("Soil moisture: 40 %, Air temp: 3", "Soil moisture=40% Air temp=3"),
            ("temp: 21,5 °C; hum: 40,25", "temp=21.5°C hum=40.25"),
            ("t:21,5,h:40", "t=21.5 h=40"),
            ("temp:nan,hum:40", "hum=40"),
            ("温度=21.5 湿度=40", "温度=21.5 湿度=40"),
            ("T: 21 C, T: 70 F", "T=21C T#2=70F"),
            (
                "Humidity: 40.00%  Temperature: 21.50°C 70.70°F  Heat index: 20.76°C 69.37°F",
                "Humidity=40% Temperature=21.5°C Temperature#2=70.7°F Heat index=20.76°C Heat index#2=69.37°F",
            ),
            ("Temp 1: 21.5, Temp 2: 30.5", "Temp 1=21.5 Temp 2=30.5"),
            ("Sample 1: 512\nSample 2: 513", "1=512 1=513"),
            ("rpm=1200 status=not ready", "rpm=1200"),
            ("T1: temp=20\nT2: temp=80\n[3] temp=5", "temp=20 T2.temp=80 3.temp=5"),
            ("a,b,c\n1,2,\n9,9,3", "a=1 b=2 a=9 b=9 c=3"),
            ("a,b\n1,2,", "a=1 b=2"),
            (
                r#"{"sensors":{"bme280_outdoor":{"temperature_c":20,"temperature_f":68}}}"#,
                "sensors.bme280_outdoor.temperature_c=20 sensors.bme280_outdoor.temperature_f=68",
            ),
            ("0: t=20\n1: t=80\n#2 t=5", "t=20 1.t=80 #2.t=5"),
            ("120: t=20\n121: t=80", "t=20 t=80"),
            ("\"t\",\"h\"\n\"1\",\"2,5\"", "t=1 h=2.5"),
            ("Inside temp: 20 C Outside temp: 5 C", "Inside temp=20C Outside temp=5C"),
            ("accel x=1 y=2 gyro x=3 y=4", "x=1 y=2 gyro.x=3 gyro.y=4"),
            ("a/g:\t1\t2\t3", "1=1 2=2 3=3"),
            ("PM 1.0: 3\tPM 2.5: 1\tPM 10: 9", "PM 1.0=3 PM 2.5=1 PM 10=9"),
            ("{'t': 1, 'ok': True, 'h': 2.5}", "t=1 h=2.5"),
            ("acc=1,20,30 gyro=-4,5.5,6", "acc.1=1 acc.2=20 acc.3=30 gyro.1=-4 gyro.2=5.5 gyro.3=6"),
            ("acc: 1, 2, 3 g, temp: 21,5", "acc.1=1g acc.2=2g acc.3=3g temp=21.5"),
            ("t=7 pos=(1.5, 2) mag=[3,4,5] uT", "t=7 pos.1=1.5 pos.2=2 mag.1=3uT mag.2=4uT mag.3=5uT"),
            ("A: 1 2 3 G: 4 5 6", "A.1=1 A.2=2 A.3=3 G.1=4 G.2=5 G.3=6"),
            ("21.5 C 40 %  1013 hPa", "1=21.5C 2=40% 3=1013hPa"),
            ("V: 3.3 I: 0.5", "V=3.3 I=0.5"),
            ("$1.5,2.5,3.5;", "1=1.5 2=2.5 3=3.5"),
            ("$1 -2;\n<3,4>\n/*5,6*/\n{7,8}\nS1.5,2", "1=1 2=-2 1=3 2=4 1=5 2=6 1=7 2=8 1=1.5 2=2"),
            (
                "Turning:\nX= 490 Y= -1470\nPushing:\nX= -18 Y= 8.5\nTurning:\nX= 1",
                "X=490 Y=-1470 Pushing.X=-18 Pushing.Y=8.5 X=1",
            ),
            ("-- Accel --\n1 2\n-- Gyro --\n3 4\n5 6", "1=1 2=2 Gyro.1=3 Gyro.2=4 Gyro.1=5 Gyro.2=6"),
            ("t=1\nReadings:\nt=2\nSample 7:\nt=3\nWarning:\nt=4", "t=1 t=2 t=3 t=4"),
            ("t=20 h=4\nt=150 OVERHEAT!\nt=151! h=5\nt=152 (too hot), h=6", "t=20 h=4 t=150 h=5 t=151 t=152 h=6"),
            ("imu: x=1 g\nimu: x=9 g is out of range", "x=1g x=9g"),
            ("t=20\nthe limit is now t=99\nt=2[  5.000000] eth0: up", "t=20"),
            ("1,2\n150,4 OVERHEAT!\n151,5,too hot", "1=1 2=2 1=150 2=4 1=151 2=5"),
            ("lux: 12,345.6\nlux: 1.234.567,25 lx, t=1", "lux=12345.6 lux=1234567.25lx t=1"),
            ("xy: 1.234,5.678", "1=1.234 2=5.678"),
            ("Probe 1:512,Probe 2:500", "Probe 1=512 Probe 2=500"),
            ("Probe 10=45 Probe 11 = -3", "Probe 10=45 Probe 11=-3"),
            ("20.00 *C 68.00 *F\n21.00 *C\t69.80 *F\n22.00*C 71.60*F", "1=20*C 2=68*F 1=21*C 2=69.8*F 1=22*C 2=71.6*F"),
            ("I (314) adc: ADC1 Channel[2] Raw Data: 100", "ADC1 Channel[2] Raw Data=100"),
            ("I (1234) imu: x=1 y=2\nW (1240) imu: x=3\nI (1250) mag: x=9", "x=1 y=2 x=3 mag.x=9"),
            ("accel: x=1 gyro: x=2", "x=1 gyro.x=2"),
            ("[00:00:01.250,000] <inf> app: temp=21.5 m/s2", "temp=21.5m/s2"),
            ("[   12.345678] hwmon: temp=3", "temp=3"),
            ("12:00:01.123 -> temp:1\n2027-01-04 12:00:02,123 INFO temp:2\n[WARN] temp:3", "temp=1 temp=2 temp=3"),
            ("Sample 1: x=5\nSample 2: x=6", "x=5 x=6"),
            ("Sensor 1: x=5\nSensor 2: x=6", "x=5 Sensor 2.x=6"),
            (
                "1,2.5,-3,\n4;5,5;6\n7\t8\t9\n10  11 12\n(13, 14, 15)",
                "1=1 2=2.5 3=-3 1=4 2=5.5 3=6 1=7 2=8 3=9 1=10 2=11 3=12 1=13 2=14 3=15",
            ),
            ("21,5 40,25", "1=21.5 2=40.25"),
            ("21,5", "1=21 2=5"),
            ("512\n21.5 C", "1=512 1=21.5C"),
            ("time,temp (C),state\n1,21.5,OK\n2,nan,OK", "time=1 temp (C)=21.5 time=2"),
            ("ax ay\n1 2\nsensor ready\n3 4", "ax=1 ay=2 ax=3 ay=4"),
            ("1 2\nsensor ready\n3 4", "1=1 2=2 1=3 2=4"),
            ("ACC,1,2\nGYR,3,4", "2=1 3=2 GYR.2=3 GYR.3=4"),
            ("I (5) adc: 1,2,3", "1=1 2=2 3=3"),
            ("accel: 1 2 3", "1=1 2=2 3=3"),
            ("2027-01-04 12:00:01,21.5", "2=21.5"),
            (
                r#"[1.5] data: {"t":21.5,"ok":true,"imu":{"a":[1,2]},"v":"3.30","name":"x"}"#,
                "t=21.5 imu.a.1=1 imu.a.2=2 v=3.3",
            ),
        ] {
            assert_eq!(read(lines), values, "{lines}");
        }
    }

    #[test]
    fn long_names_stay_apart() {
        let [one, other] = ["c", "f"].map(|end| super::short(&("x".repeat(200) + end)));
        assert!(one != other && one.len() < 80);
    }

    #[test]
    fn a_message_with_a_number_in_it_is_no_reading() {
        for line in [
            "WiFi connected, rssi=-60",
            "[ 12.3] usb 1-1: new device number 4",
            "Error 42: sensor busy",
            "booting v1.2.3",
            "retry 3",
            "3 sent 2 lost",
            "a=1,5 2,5 b=3,5 4,5",
            "retrying in 5 s",
            "failed to read the sensor: 5",
            "I (88) wifi: state: run -> init (0)",
            "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
            "temp:2[    5.000000] eth0: link is up",
            "1.5,hum:40",
            r#"5,"hum":40}"#,
            "uptime: 12:30:45",
            "x=1e999",
            "alarm 12:30:45",
            "load:0x3fff0030,len:1344",
            "mode:DIO, clock div:2",
            "I (29) boot: chip revision: 3",
            "Baud: 115200",
            "Firmware version: 1.2",
            "pressure:101ESP-ROM:esp32s3-20210327",
            "",
        ] {
            assert_eq!(read(line), "", "{line}");
        }
    }
}
